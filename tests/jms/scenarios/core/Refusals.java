package scenarios.core;

import static harness.Checks.fails;

import harness.Scenario;
import harness.Steps;
import javax.jms.InvalidClientIDException;
import javax.jms.InvalidDestinationException;
import javax.jms.InvalidSelectorException;
import javax.jms.JMSException;
import javax.jms.Session;

/** A refused request raises the exception class that JMS names, whatever the package in this client. */
class Refusals extends Steps {
    @Scenario
    void client_id_in_use_raises_invalid_client_id() throws Exception {
        Session holder = identified(AUTO);
        fails(InvalidClientIDException.class, () -> identified(AUTO));
        stillWorks(holder);
    }

    @Scenario
    void unknown_subscription_raises_invalid_destination() throws Exception {
        Session session = identified(AUTO);
        fails(InvalidDestinationException.class, () -> session.unsubscribe("never made"));
        stillWorks(session);
    }

    @Scenario
    void bad_selector_raises_invalid_selector() throws Exception {
        Session session = session();
        fails(InvalidSelectorException.class, () -> session.createConsumer(queue(), "price >"));
        fails(InvalidSelectorException.class, () -> subscribeUnchecked(session, queue(), "price >"));
        stillWorks(session);
    }

    private void stillWorks(Session session) throws JMSException {
        send(session, queue(), "after the refusal");
        expect(session.createConsumer(queue()), "after the refusal");
    }
}
