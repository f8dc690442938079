"""Any formula, by Z3. `solver.py` asks the questions, and the rest write Z3's expressions."""
