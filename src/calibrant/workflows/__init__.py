"""One function per user task, shared by every front end."""
