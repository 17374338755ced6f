"""What the device plugin would publish on a node that another plugin serves. It changes nothing."""
