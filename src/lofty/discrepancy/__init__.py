"""The model of `auto`: the cheap levels plus a discrepancy (Kennedy and O'Hagan, 2000). See docs/model.md."""
