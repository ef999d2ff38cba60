"""One gate run: plan, start pytest, listen to it, keep the record, give the verdict."""
