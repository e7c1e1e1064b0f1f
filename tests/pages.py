"""Uses the HTML page as a person would."""

from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

FRAME_HEIGHT = 20


def text_of(page, id):
    return page.find_element(By.ID, id).text


def press(page, *keys):
    ActionChains(page).send_keys(*keys).perform()


def pointing(page, id, share, y):
    """Moves to a share of the way across an element, `y` pixels down it."""
    target = page.find_element(By.ID, id)
    x, y = (share - 0.5) * target.size["width"], y - target.size["height"] / 2
    return ActionChains(page, duration=0).move_to_element_with_offset(target, int(x), int(y))


def at_frame(page, share, depth):
    return pointing(page, "flame-canvas", share, (depth + 0.5) * FRAME_HEIGHT)


def tooltip(page):
    name, *rest = text_of(page, "tooltip").splitlines()
    return {"name": name, **dict(zip(rest[::2], rest[1::2]))}


def rows(page):
    script = "return [...document.querySelectorAll('.row')].map(row => [...row.children].map(cell => cell.textContent))"
    return page.execute_script(script)


def names(page):
    return [row[0] for row in rows(page)]


def press_with_shift(page, *keys):
    ActionChains(page).key_down(Keys.SHIFT).send_keys(*keys).key_up(Keys.SHIFT).perform()


def click(page, id):
    page.find_element(By.ID, id).click()


def choose(page, id, value):
    Select(page.find_element(By.ID, id)).select_by_value(value)


def value_of(page, id):
    return page.find_element(By.ID, id).get_property("value")


def drag(page, id, start, end):
    """Each is a share of the way across the element, and a share of the way down."""
    target = page.find_element(By.ID, id)
    actions = ActionChains(page, duration=0)
    for (across, down), button in ((start, actions.click_and_hold), (end, actions.release)):
        x, y = (across - 0.5) * target.size["width"], (down - 0.5) * target.size["height"]
        actions.move_to_element_with_offset(target, int(x), int(y))
        button()
    actions.perform()


def texts(page, selector):
    return page.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map(each => each.textContent)",
        selector,
    )


def table(page, id="table"):
    """Each row by its name, as its cells by their headings."""
    script = """return [...document.querySelectorAll(`#${arguments[0]} [role=row]`)].map(
        row => [...row.children].map(cell => cell.textContent))"""
    headings, *others = page.execute_script(script, id)
    return {row[0]: dict(zip(headings, row)) for row in others}
