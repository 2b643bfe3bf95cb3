"""Networks, operating points, contingencies and power flow."""
