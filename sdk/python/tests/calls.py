TOOL = "crm.upsert_contact"


def saved(record, status="active"):
    return {"recordId": record, "fields": {"status": status}}


def codes(certificate):
    return [detail["code"] for detail in certificate["explanation"]["details"]]
