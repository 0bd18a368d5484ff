from queue import Queue

import stomp

frames = Queue()
listener = stomp.ConnectionListener()
listener.on_message = frames.put

# Without a content-length, Java consumers get a TextMessage.
connection = stomp.Connection12([("localhost", 61616)], auto_content_length=False)
connection.set_listener("", listener)
connection.connect(wait=True)

connection.send("/queue/hello.python", "Hello from Python", persistent="true")

connection.subscribe("/queue/hello.python", id="1", ack="client-individual")
frame = frames.get()
print("Received:", frame.body)
connection.ack(frame.headers["ack"])
connection.disconnect()
