import signal

from face_tracker_ros.runtime.signals import set_stop_signal_handler


def test_sighup_stays_ignored_under_nohup(monkeypatch):
    handlers = {signal.SIGHUP: signal.SIG_IGN}
    monkeypatch.setattr(signal, "getsignal", handlers.get)
    monkeypatch.setattr(signal, "signal", handlers.__setitem__)
    set_stop_signal_handler(print)
    assert handlers == {signal.SIGHUP: signal.SIG_IGN, signal.SIGINT: print, signal.SIGTERM: print}
