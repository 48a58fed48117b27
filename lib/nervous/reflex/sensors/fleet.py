from nervous.reflex.readings.fleet import FleetSensor

__all__ = ["FleetSensor"]
