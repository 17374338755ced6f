"""`npukube doctor`. Facts are gathered first; each check is then a pure function of them."""
