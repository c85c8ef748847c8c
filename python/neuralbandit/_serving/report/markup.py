"""Pages are trees and never strings, so a user's text cannot become markup."""

from xml.etree.ElementTree import Element


def tag(name: str, /, *content: Element | str, **attributes: object) -> Element:
    """`class_` stands for class, and `text_anchor` for text-anchor."""
    named = {key.rstrip("_").replace("_", "-"): str(value) for key, value in attributes.items()}
    element = Element(name, named)
    for item in content:
        if isinstance(item, Element):
            element.append(item)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + item
        else:
            element.text = (element.text or "") + item
    return element
