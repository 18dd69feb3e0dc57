"""SpikeGLX as a live source, through its remote command server."""
