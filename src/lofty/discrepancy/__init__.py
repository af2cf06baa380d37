"""The model of `auto`: the cheap level plus a difference, averaged over what that difference may be."""
