"""Where licences are learnt, and whether a policy allows one."""
