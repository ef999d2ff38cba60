from django import template

register = template.Library()


@register.filter
def words(count: int) -> str:
    return "1 word" if count == 1 else f"{count} words"
