def sag(load, stiffness):
    return {"sag": load**1.2 / stiffness}
