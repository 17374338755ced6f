"""The commands by which people see, explain and change what the daemons do."""
