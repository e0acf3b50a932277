"""Sphinx's settings for the API reference, which `make docs` builds from the docstrings."""

project = "rtree"
extensions = ["sphinx.ext.autodoc", "sphinx.ext.napoleon"]
default_role = "code"
autodoc_default_options = {"members": True, "inherited-members": "BaseException, tuple, dict"}
autodoc_typehints = "none"
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_param = False


def setup(app):
    def is_skipped(app, what, name, member, skip, options):
        # scikit-learn's requests for metadata refer to its own manual. Each class lists its attributes.
        return skip or name.endswith(("_request", "_")) or name == "get_metadata_routing"

    app.connect("autodoc-skip-member", is_skipped)
