"""A help desk whose agents answer questions about tickets, for many tenants."""
