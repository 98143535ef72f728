"""Short rules that choose their own conditions: their function, and the gradient of the choices."""
