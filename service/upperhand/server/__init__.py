"""The process: gunicorn, its settings and logs, and the private Redis."""
