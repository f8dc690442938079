"""Rules in other tools' formats: reading DIMACS and PiShield, writing DIMACS and SMT-LIB."""
