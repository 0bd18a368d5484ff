package scenarios.core;

import static harness.Checks.WAIT;
import static harness.Checks.eq;
import static harness.Checks.settles;
import static harness.Support.numbers;
import static harness.Support.unchecked;

import harness.Scenario;
import harness.Steps;
import java.io.Serializable;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import javax.jms.DeliveryMode;
import javax.jms.Message;
import javax.jms.MessageListener;
import javax.jms.ObjectMessage;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.springframework.context.support.GenericXmlApplicationContext;
import org.springframework.core.io.ByteArrayResource;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.jms.listener.DefaultMessageListenerContainer;

/** Spring's template and listener container. */
class Spring extends Steps {
    record Task(long id, String name) implements Serializable {}

    static class Inbox implements MessageListener {
        final List<String> seen = new CopyOnWriteArrayList<>();

        public void onMessage(Message m) {
            seen.add(unchecked(() -> ((ObjectMessage) m).getObject() + " " + m.getJMSType() + " "
                    + m.getJMSDeliveryMode() + " " + m.getJMSExpiration()));
            unchecked(() -> {
                m.acknowledge();
                return null;
            }); // harmless under automatic acknowledgement
        }
    }

    @Scenario
    void spring_xml_context_with_template_and_listener_container() throws Exception {
        GenericXmlApplicationContext spring = closeLater(new GenericXmlApplicationContext());
        spring.setValidating(false);
        spring.load(new ByteArrayResource("""
                <beans xmlns="http://www.springframework.org/schema/beans" xmlns:p="http://www.springframework.org/schema/p">
                  <bean id="target" class="org.apache.activemq.ActiveMQConnectionFactory" p:brokerURL="%s" p:useAsyncSend="true"/>
                  <bean id="factory" class="org.springframework.jms.connection.SingleConnectionFactory" p:targetConnectionFactory-ref="target"/>
                  <bean id="queue" class="org.apache.activemq.command.ActiveMQQueue"><constructor-arg value="%s"/></bean>
                  <bean class="org.springframework.jms.core.JmsTemplate" p:connectionFactory-ref="factory" p:defaultDestination-ref="queue"
                        p:explicitQosEnabled="true" p:deliveryMode="2"/>
                  <bean id="inbox" class="scenarios.core.Spring$Inbox"/>
                  <bean class="org.springframework.jms.listener.DefaultMessageListenerContainer" p:connectionFactory-ref="factory"
                        p:destination-ref="queue" p:messageListener-ref="inbox"/>
                </beans>"""
                        .formatted(url(""), id)
                        .getBytes(StandardCharsets.UTF_8)));
        spring.refresh();
        for (Task task : List.of(new Task(0, "甲"), new Task(1, "乙"))) {
            spring.getBean(JmsTemplate.class).send(session -> {
                Message message = session.createObjectMessage(task);
                message.setJMSType("延迟发送的消息");
                message.setJMSExpiration(1); // the template's own settings win over these two
                message.setJMSDeliveryMode(DeliveryMode.NON_PERSISTENT);
                return message;
            });
        }
        settles(
                List.of("Task[id=0, name=甲] 延迟发送的消息 2 0", "Task[id=1, name=乙] 延迟发送的消息 2 0"),
                spring.getBean(Inbox.class).seen);
    }

    @Scenario
    void spring_template_with_a_connection_per_call() throws Exception {
        JmsTemplate template = new JmsTemplate(new ActiveMQConnectionFactory(url("")));
        template.setReceiveTimeout(WAIT);
        for (String n : numbers(10)) template.convertAndSend(id, n);
        for (String n : numbers(10)) eq("message", n, template.receiveAndConvert(id));
        expect(queue());
    }

    @Scenario
    void spring_transacted_container_retries_a_failure() throws Exception {
        List<String> seen = new CopyOnWriteArrayList<>();
        DefaultMessageListenerContainer container = new DefaultMessageListenerContainer();
        closeLater(container::shutdown);
        container.setConnectionFactory(new ActiveMQConnectionFactory(url(NO_DELAY)));
        container.setDestination(queue());
        container.setSessionTransacted(true);
        container.setMessageListener((MessageListener) message -> {
            seen.add(unchecked(() -> text(message) + " " + delivery(message)));
            if (seen.size() == 1) throw new RuntimeException("database is down");
        });
        container.afterPropertiesSet();
        container.start();
        send(queue(), "a", "b");
        settles(List.of("a false 1", "a true 2", "b false 1"), seen);
        container.shutdown();
        expect(queue());
    }
}
