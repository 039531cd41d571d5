"""The HTTP API, webhooks and the dashboard."""
