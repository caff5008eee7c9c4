import java.nio.charset.StandardCharsets;
import java.util.Enumeration;
import java.util.HexFormat;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;

/**
 * Takes messages as a JMS application would. Arguments: the broker's URL, a queue, a topic
 * and the number of messages on each. It prints "ready" once it has subscribed, then a line
 * for each message, of NAME=VALUE with the value's UTF-8 in hexadecimal.
 */
public class Consumer {
    public static void main(String[] args) throws JMSException {
        Connection connection = new ActiveMQConnectionFactory(args[0]).createConnection();
        try {
            Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
            MessageConsumer[] consumers = {
                session.createConsumer(session.createQueue(args[1])),
                session.createConsumer(session.createTopic(args[2])),
            };
            connection.start();
            System.out.println("ready");
            for (MessageConsumer consumer : consumers) {
                for (int i = 0; i < Integer.parseInt(args[3]); i++) {
                    print((TextMessage) consumer.receive(60_000));
                }
            }
        } finally {
            connection.close();
        }
    }

    static void print(TextMessage message) throws JMSException {
        print("text", message.getText());
        print("destination", message.getJMSDestination());
        print("priority", message.getJMSPriority());
        print("type", message.getJMSType());
        print("persistent", message.getJMSDeliveryMode() == DeliveryMode.PERSISTENT);
        for (Enumeration<?> names = message.getPropertyNames(); names.hasMoreElements(); ) {
            String name = (String) names.nextElement();
            print(name, message.getStringProperty(name));
        }
        System.out.println();
    }

    static void print(String name, Object value) {
        byte[] bytes = String.valueOf(value).getBytes(StandardCharsets.UTF_8);
        System.out.print(name + "=" + HexFormat.of().formatHex(bytes) + " ");
    }
}
