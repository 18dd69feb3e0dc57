"""The panels that show a cell's learned metric: its embeddings, distances, response map, sets and axes."""
