"""For the reviewer: tracing, checking and comparing releases, without the private study."""
