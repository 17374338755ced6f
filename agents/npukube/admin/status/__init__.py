"""`npukube status`: every node's chips, and who has them."""
