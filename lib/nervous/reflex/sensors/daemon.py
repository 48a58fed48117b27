from nervous.reflex.readings.daemon import DaemonSensor, Subject

__all__ = ["DaemonSensor", "Subject"]
