"""Features, response distances, models, guidance, statistics and embeddings."""
