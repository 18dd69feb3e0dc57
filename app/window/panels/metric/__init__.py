"""The panels that show a cell's learned metric: its embeddings, distances, contours, sets and axes."""
