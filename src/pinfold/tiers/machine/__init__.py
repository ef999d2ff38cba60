"""How the runs on one machine share it: CPU slots and the heavy lock, built on tickets."""
