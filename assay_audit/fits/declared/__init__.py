"""What readers share whose models declare an error model, and whose data declare censoring."""
