"""`load`, and the migrations from earlier formats. Each class saves itself."""
