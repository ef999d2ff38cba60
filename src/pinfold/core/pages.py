"""Render self-contained HTML reports."""


def render_page(package: str, template: str, **values: object) -> str:
    """Fill `templates/<template>` of `package`. Every value is escaped, so text stays text."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(values)
