"""Trials from the columns of tables: those of trials and of responses, playlists and intervals."""
