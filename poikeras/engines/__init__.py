"""How pretrained encoders run once they no longer train."""
