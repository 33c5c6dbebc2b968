"""The process: gunicorn, its settings and logs, and the embedded Redis."""
