"""Ticks, and the crontab lines that call for them."""
