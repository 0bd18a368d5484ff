package scenarios.resilience;

import static harness.Checks.eq;
import static harness.Checks.fails;
import static harness.Stop.SIGKILL;
import static javax.transaction.xa.XAResource.TMNOFLAGS;
import static javax.transaction.xa.XAResource.TMSTARTRSCAN;
import static javax.transaction.xa.XAResource.TMSUCCESS;
import static javax.transaction.xa.XAResource.XA_OK;

import harness.Scenario;
import harness.Steps;
import java.util.Arrays;
import javax.jms.JMSException;
import javax.jms.XAConnection;
import javax.jms.XASession;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.XATransactionId;

/** XA transactions, also across a crash. */
class Xa extends Steps {
    private XASession xa() throws JMSException {
        return ((XAConnection) open(new ActiveMQXAConnectionFactory(url("")))).createXASession();
    }

    private Xid xid() {
        XATransactionId xid = new XATransactionId();
        xid.setFormatId(86);
        xid.setGlobalTransactionId(Integer.toHexString(id.hashCode()).getBytes());
        xid.setBranchQualifier(new byte[] {1});
        return xid;
    }

    /** In this scenario's branch, moves the first of two messages from one queue to another. */
    private XAResource move() throws Exception {
        send(queue("%.in"), "moved", "stays");
        XASession session = xa();
        session.getXAResource().start(xid(), TMNOFLAGS);
        send(session, queue("%.out"), text(take(session.createConsumer(queue("%.in?consumer.prefetchSize=0")))));
        session.getXAResource().end(xid(), TMSUCCESS);
        return session.getXAResource();
    }

    private boolean inDoubt() throws Exception {
        return Arrays.stream(xa().getXAResource().recover(TMSTARTRSCAN))
                .anyMatch(found -> new XATransactionId(found).equals(xid()));
    }

    @Scenario
    void xa_commits_in_two_phases() throws Exception {
        XAResource resource = move();
        eq("vote", XA_OK, resource.prepare(xid()));
        eq("in doubt", true, inDoubt());
        expect(queue("%.out"));
        resource.commit(xid(), false);
        eq("in doubt", false, inDoubt());
        expect(queue("%.out"), "moved");
        expect(queue("%.in"), "stays");
    }

    @Scenario
    void xa_sessions_of_one_connection_join_a_branch() throws Exception {
        send(queue("%.in"), "moved");
        XAConnection connection = (XAConnection) open(new ActiveMQXAConnectionFactory(url("")));
        XASession reader = connection.createXASession(), writer = connection.createXASession();
        reader.getXAResource().start(xid(), TMNOFLAGS);
        writer.getXAResource().start(xid(), XAResource.TMJOIN);
        send(writer, queue("%.out"), text(take(reader.createConsumer(queue("%.in")))));
        writer.getXAResource().end(xid(), TMSUCCESS);
        send(reader, queue("%.out"), "after the first end");
        reader.getXAResource().end(xid(), TMSUCCESS);
        eq("vote", XA_OK, reader.getXAResource().prepare(xid()));
        reader.getXAResource().commit(xid(), false);
        connection.close();
        expect(queue("%.out"), "moved", "after the first end");
        expect(queue("%.in"));
    }

    @Scenario
    void xa_branch_is_suspended_and_resumed() throws Exception {
        XASession session = xa();
        XAResource resource = session.getXAResource();
        resource.start(xid(), TMNOFLAGS);
        send(session, queue(), "before");
        resource.end(xid(), XAResource.TMSUSPEND);
        resource.start(xid(), XAResource.TMRESUME);
        send(session, queue(), "after");
        resource.end(xid(), TMSUCCESS);
        resource.commit(xid(), true);
        expect(queue(), "before", "after");
    }

    @Scenario
    void xa_commits_in_one_phase_and_forgets_the_branch() throws Exception {
        move().commit(xid(), true);
        expect(queue("%.out"), "moved");
        expect(queue("%.in"), "stays");
        eq(
                "error code",
                XAException.XAER_NOTA,
                fails(XAException.class, () -> xa().getXAResource().commit(xid(), false)).errorCode);
    }

    @Scenario(restart = SIGKILL)
    void xa_prepared_branch_commits_after_a_kill() throws Exception {
        move().prepare(xid());
        restart();
        eq("in doubt", true, inDoubt());
        expect(queue("%.out"));
        expect(queue("%.in"), "stays");
        xa().getXAResource().commit(xid(), false);
        expect(queue("%.out"), "moved");
        expect(queue("%.in"));
        eq("in doubt", false, inDoubt());
    }

    @Scenario(restart = SIGKILL)
    void xa_prepared_branch_rolls_back_after_a_kill() throws Exception {
        move().prepare(xid());
        restart();
        eq("in doubt", true, inDoubt());
        xa().getXAResource().rollback(xid());
        expectAnyOrder(consumer(queue("%.in")), "moved", "stays");
        expect(queue("%.out"));
        eq("in doubt", false, inDoubt());
    }

    @Scenario(restart = SIGKILL)
    void xa_unprepared_branch_is_undone_by_a_kill() throws Exception {
        move();
        restart();
        eq("in doubt", false, inDoubt());
        expect(queue("%.in"), "moved", "stays");
        expect(queue("%.out"));
    }
}
