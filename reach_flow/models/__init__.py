"""Model calls: one request and reply type over two transports."""
