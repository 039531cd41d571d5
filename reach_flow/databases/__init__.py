"""Queries on SQLite, PostgreSQL and MySQL."""
