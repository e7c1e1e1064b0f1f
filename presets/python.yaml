# CPython, built with --with-dtrace as Debian's is. Every call of a Python function traps twice, so a
# program that makes many short calls slows down a lot: give --budget on a service.
version: 1
spans:
  - usdt: python:function__entry, python:function__return
    as: "{arg1:str}"
    # Python 3.11 fires function__entry only while it believes that lines are being traced.
    enable: python:line
    recursive: true
  - usdt: python:gc__start, python:gc__done
    as: "garbage collection {arg0}"
    recursive: false
  - usdt: python:import__find__load__start, python:import__find__load__done
    as: "import {arg0:str}"
    recursive: true
# The functions in which the standard library's event loops, servers and threads wait.
idle: [select, accept, wait]
