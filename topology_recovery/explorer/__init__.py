"""A web app over a release. It never writes to one."""
