"""What the parts share. Import its modules one by one, so that each costs only its users."""
