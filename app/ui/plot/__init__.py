"""The Qt renderer of charts."""
