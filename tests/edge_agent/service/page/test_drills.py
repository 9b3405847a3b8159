"""The page guides staff through their drills."""

from playwright.sync_api import expect

from edge_agent.store.store import Store
from edge_agent.till import drills
from tests.helpers.support import writer

OWN, COLLEAGUE = writer(1), writer(2)


def test_staff_join_sign_imitate_and_withdraw(visit, service):
    with Store(service.home) as store:
        for code, signatures in (("ann", COLLEAGUE.genuine[:5]), ("bo", OWN.genuine[:4])):
            drills.join(store, code, signatures[0].kind.modality)
            drills.add(store, code, signatures)
    manager = visit("manager")
    page, left = manager.page, manager.page.get_by_role("status")
    manager.press("Drills")
    manager.audit("drills", "Drills")
    expect(page.get_by_text("Next: bo should sign")).to_be_visible()

    manager.press("Add a colleague")
    manager.field("code").fill("Ann")
    manager.press("Sign on the pad")
    manager.is_told("Nothing can be kept")
    manager.field("I agree").check()
    manager.audit("drills-join", "Join the drills")
    manager.press("Sign on the pad")
    manager.is_told("ann takes part already")
    manager.field("code").fill("cy")
    manager.press("Sign on the pad")
    expect(left).to_contain_text("Still needed: 5")
    manager.press("Done", "Back", "bo", "Sign my own")
    manager.sign(OWN.genuine[4])
    manager.press("Keep")
    manager.audit("drills-writer", "bo")  # that was the day's last
    expect(manager.button("Sign my own")).to_have_count(0)

    manager.press("Imitate ann")
    manager.sign(COLLEAGUE.forged[0])
    manager.press("Keep")
    expect(left).to_contain_text("Still needed: 9")
    manager.press("Done", "Withdraw")
    manager.sees("Withdraw bo?")
    manager.press("Withdraw")
    manager.sees("Drills")
    expect(page.get_by_role("listitem").filter(has_text="ann")).to_contain_text("Imitations: 10")
    expect(page.get_by_role("listitem")).to_have_count(2)
