"""An airfoil section, solved by XFOIL and by SU2."""
