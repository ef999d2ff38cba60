"""`pinfold init`: look at a project and propose how to set it up. PYTEST_DONT_REWRITE"""
