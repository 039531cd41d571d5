"""Definitions that every layer shares."""
