"""Other programs' formats: the wire, the clients' APIs and the engines. They translate, and do no I/O."""
