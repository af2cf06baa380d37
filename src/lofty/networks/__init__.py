"""The paper's network. Only `descent` and `losses` import JAX, and only training imports them."""
