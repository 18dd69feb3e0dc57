"""A lab's own arrays: any container becomes a tree of named arrays, and one `Layout` says what they mean."""
