"""Names that are imported when they are first used, since most runs need few of them."""


def lazy_names(owner: str, names_in: dict[str, str]) -> object:
    """A module's `__getattr__`. `names_in` has the names that come from each module of the package."""
    module_of = {name: module for module, names in names_in.items() for name in names.split()}

    def find(name: str) -> object:
        if name not in module_of:
            raise AttributeError(f"module {owner!r} has no attribute {name!r}")
        return getattr(__import__(f"reach_flow.{module_of[name]}", fromlist=[name]), name)

    return find
