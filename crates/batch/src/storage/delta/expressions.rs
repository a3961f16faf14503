//! Evaluates the kernel's expressions over the log. A scan with no predicate and no statistics
//! only rearranges fields; any other expression is an error.

use std::sync::Arc;

use delta_kernel::expressions::Scalar;
use delta_kernel::schema::{DataType, SchemaRef};
use delta_kernel::{
    EngineData, EvaluationHandler, Expression, ExpressionEvaluator, ExpressionRef, KernelError,
    KernelResult, PredicateEvaluator, PredicateRef,
};
use serde_json::Value;

use super::log_rows::{LogRows, get_cell};

pub(super) struct LogEvaluation;

impl EvaluationHandler for LogEvaluation {
    fn new_expression_evaluator(
        &self,
        _input_schema: SchemaRef,
        expression: ExpressionRef,
        output_type: DataType,
    ) -> KernelResult<Arc<dyn ExpressionEvaluator>> {
        Ok(Arc::new(Projection { expression, output_type }))
    }

    fn new_predicate_evaluator(
        &self,
        _input_schema: SchemaRef,
        predicate: PredicateRef,
    ) -> KernelResult<Arc<dyn PredicateEvaluator>> {
        Err(KernelError::unsupported(format!("the predicate {predicate}")))
    }

    fn create_many(&self, _: SchemaRef, _: Vec<Vec<Scalar>>) -> KernelResult<Box<dyn EngineData>> {
        Err(KernelError::unsupported("creating actions"))
    }
}

struct Projection {
    expression: ExpressionRef,
    output_type: DataType,
}

impl ExpressionEvaluator for Projection {
    fn evaluate(&self, batch: &dyn EngineData) -> KernelResult<Box<dyn EngineData>> {
        let (Some(input), DataType::Struct(schema)) =
            (batch.any_ref().downcast_ref::<LogRows>(), &self.output_type)
        else {
            return Err(KernelError::unsupported(format!("the expression {}", self.expression)));
        };
        let rows = input.rows.iter().map(|row| evaluate(&self.expression, &self.output_type, row));
        let rows = rows.collect::<KernelResult<_>>()?;
        Ok(Box::new(LogRows { schema: Arc::new(schema.as_ref().clone()), rows }))
    }
}

fn evaluate(expression: &Expression, output_type: &DataType, row: &Value) -> KernelResult<Value> {
    match (expression, output_type) {
        (Expression::Literal(Scalar::Null(_)), _) => Ok(Value::Null),
        (Expression::Column(name), _) => Ok(get_cell(row, name).clone()),
        (Expression::Struct(children, None), DataType::Struct(schema)) => (schema.fields())
            .zip(children)
            .map(|(field, child)| Ok((&field.name, evaluate(child, &field.data_type, row)?)))
            .collect(),
        _ => Err(KernelError::unsupported(format!("the expression {expression}"))),
    }
}
