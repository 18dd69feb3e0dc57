"""Files that ship with the product: icon, styles, report templates and rig clients."""
