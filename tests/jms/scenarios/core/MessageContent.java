package scenarios.core;

import static harness.Checks.eq;
import static harness.Checks.fails;
import static harness.Support.bytes;
import static harness.Support.randomBytes;
import static harness.Support.unchecked;

import harness.Draft;
import harness.Scenario;
import harness.Steps;
import java.io.Serializable;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Collections;
import java.util.Enumeration;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.jms.BytesMessage;
import javax.jms.DeliveryMode;
import javax.jms.JMSException;
import javax.jms.MapMessage;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageEOFException;
import javax.jms.ObjectMessage;
import javax.jms.Session;
import javax.jms.StreamMessage;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.BlobMessage;
import org.apache.activemq.command.ActiveMQMessage;

/** What a message carries arrives as it was sent. */
class MessageContent extends Steps {
    record Task(long id, String name) implements Serializable {}

    @Scenario
    void text_and_bodiless_messages() throws Exception {
        for (String text : Arrays.asList("plain", "", null, "nul\0 é 😀", "长".repeat(70_000))) {
            eq("text", text, text(roundTrip(session -> session.createTextMessage(text))));
        }
        eq(
                "class",
                "ActiveMQMessage",
                roundTrip(Session::createMessage).getClass().getSimpleName());
    }

    @Scenario
    void map_message() throws Exception {
        Map<String, Object> entries = Map.of(
                "int",
                1,
                "long",
                1L << 40,
                "double",
                2.5,
                "flag",
                true,
                "char",
                '字',
                "名字",
                "张三",
                "raw",
                randomBytes(9));
        MapMessage got = (MapMessage) roundTrip(session -> {
            MapMessage map = session.createMapMessage();
            for (String key : entries.keySet()) map.setObject(key, entries.get(key));
            return map;
        });
        eq("keys", entries.keySet(), names(got.getMapNames()));
        for (String key : entries.keySet()) eq(key, entries.get(key), got.getObject(key));
    }

    @Scenario
    void stream_message() throws Exception {
        List<Object> values = List.of(true, (byte) -1, (short) 300, 70_000, -5L, 1.5f, "文字", randomBytes(5));
        StreamMessage got = (StreamMessage) roundTrip(session -> {
            StreamMessage stream = session.createStreamMessage();
            for (Object value : values) stream.writeObject(value);
            return stream;
        });
        for (Object value : values) eq("value", value, got.readObject());
        fails(MessageEOFException.class, got::readObject);
    }

    @Scenario
    void object_message() throws Exception {
        Task task = new Task(7, "任务");
        eq("object", task, ((ObjectMessage) roundTrip(session -> session.createObjectMessage(task))).getObject());
    }

    @Scenario
    void bytes_messages_up_to_five_megabytes() throws Exception {
        for (int size : new int[] {0, 1, 65_536, 5 << 20}) {
            eq("body", randomBytes(size), bytes(roundTrip(session -> {
                BytesMessage message = session.createBytesMessage();
                message.writeBytes(randomBytes(size));
                return message;
            })));
        }
    }

    private static Set<Object> names(Enumeration<?> names) {
        return new HashSet<>(Collections.list(names));
    }

    private interface Maker {
        Message make(Session session) throws JMSException;
    }

    private Message roundTrip(Maker maker) throws Exception {
        return roundTrip("", maker);
    }

    private Message roundTrip(String senderOptions, Maker maker) throws Exception {
        Session from = session(AUTO, senderOptions), to = session();
        from.createProducer(queue()).send(maker.make(from));
        Message got = take(to.createConsumer(queue()));
        disconnect(to);
        return got;
    }

    @Scenario
    void properties_keep_their_types() throws Exception {
        Map<String, Object> properties = Map.of(
                "flag",
                true,
                "b",
                (byte) -7,
                "s",
                (short) 300,
                "i",
                70_000,
                "l",
                Long.MIN_VALUE,
                "f",
                1.5f,
                "d",
                -0.25,
                "城市",
                "北京",
                "empty",
                "",
                "big",
                "x".repeat(40_000));
        Draft draft = message("body");
        properties.forEach(draft::with);
        draft.to(queue());
        Message got = expect(queue(), "body").get(0);
        eq("names", properties.keySet(), names(got.getPropertyNames()));
        for (String name : properties.keySet()) eq(name, properties.get(name), got.getObjectProperty(name));
    }

    @Scenario
    void headers_arrive_as_sent() throws Exception {
        Message sent = message("body")
                .priority(7)
                .ttl(600_000)
                .replyTo(topic("%.replies"))
                .with("JMSCorrelationID", "订单-1")
                .with("JMSType", "order")
                .to(queue());
        Message got = expect(queue(), "body").get(0);
        eq(
                "headers",
                List.of(
                        sent.getJMSMessageID(),
                        sent.getJMSTimestamp(),
                        sent.getJMSTimestamp() + 600_000,
                        7,
                        DeliveryMode.PERSISTENT,
                        queue(),
                        topic("%.replies"),
                        "订单-1",
                        "order",
                        false),
                Arrays.asList(
                        got.getJMSMessageID(),
                        got.getJMSTimestamp(),
                        got.getJMSExpiration(),
                        got.getJMSPriority(),
                        got.getJMSDeliveryMode(),
                        got.getJMSDestination(),
                        got.getJMSReplyTo(),
                        got.getJMSCorrelationID(),
                        got.getJMSType(),
                        got.getJMSRedelivered()));
    }

    @Scenario
    void chinese_destination_names() throws Exception {
        MessageConsumer subscriber = consumer(topic("通知.北京"));
        send(queue("短信发送"), "电话:13800001110");
        send(topic("通知.北京"), "你好");
        eq(
                "destination",
                queue("短信发送"),
                expect(queue("短信发送"), "电话:13800001110").get(0).getJMSDestination());
        expect(subscriber, "你好");
    }

    @Scenario
    void compressed_message_reaches_a_plain_client() throws Exception {
        String text = "压缩 compress ".repeat(20_000);
        send(session(AUTO, "jms.useCompression=true"), queue(), text);
        Message got = take(consumer(queue()));
        eq("compressed", true, ((ActiveMQMessage) got).isCompressed());
        eq("text", text, text(got));
    }

    @Scenario
    void every_body_type_can_be_compressed() throws Exception {
        String text = "压缩 ".repeat(5000);
        byte[] raw = text.getBytes(StandardCharsets.UTF_8);
        eq("text", text, text(compressed(session -> session.createTextMessage(text))));
        eq("object", text, ((ObjectMessage) compressed(session -> session.createObjectMessage(text))).getObject());
        eq("bytes", raw, bytes(compressed(session -> {
            BytesMessage message = session.createBytesMessage();
            message.writeBytes(raw);
            return message;
        })));
        MapMessage map = (MapMessage) compressed(session -> {
            MapMessage message = session.createMapMessage();
            message.setString("key", text);
            return message;
        });
        eq("map entry", text, map.getString("key"));
        StreamMessage stream = (StreamMessage) compressed(session -> {
            StreamMessage message = session.createStreamMessage();
            message.writeString(text);
            return message;
        });
        eq("stream item", text, stream.readString());
    }

    private Message compressed(Maker maker) throws Exception {
        Message got = roundTrip("jms.useCompression=true", maker);
        eq("compressed", true, ((ActiveMQMessage) got).isCompressed());
        return got;
    }

    @Scenario
    void blob_message_carries_its_address() throws Exception {
        String address = "file:/blobs/report.pdf";
        BlobMessage got = (BlobMessage) roundTrip(session -> {
            BlobMessage blob = ((ActiveMQSession) session).createBlobMessage(unchecked(URI.create(address)::toURL));
            blob.setMimeType("application/pdf");
            blob.setIntProperty("pages", 12);
            return blob;
        });
        eq(
                "address, type and property",
                List.of(address, "application/pdf", 12),
                Arrays.asList(got.getURL().toString(), got.getMimeType(), got.getObjectProperty("pages")));
    }
}
